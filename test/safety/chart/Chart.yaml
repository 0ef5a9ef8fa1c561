apiVersion: v2
name: routine
version: 1.0.0
