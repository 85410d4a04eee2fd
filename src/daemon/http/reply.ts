export interface Reply {
  status: 200 | 202 | 400 | 404 | 422 | 503 | 504;
  body: object;
}

export const errorReply = (status: Reply["status"], error: string): Reply => ({ status, body: { error } });
