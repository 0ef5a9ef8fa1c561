export function startConnect(_scope: unknown, _fleet: unknown, _apis: unknown): void {}
