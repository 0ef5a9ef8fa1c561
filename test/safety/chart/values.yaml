release: 0
withService: true
