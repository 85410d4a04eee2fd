// An `import` of node:http reads each of its exports, and on Node 24 that loads a whole WebSocket client at start-up.
export const http = process.getBuiltinModule("node:http");
export const https = process.getBuiltinModule("node:https");
