stores:
  aws: { type: aws, region: us-east-1 }
syncs:
  # job.py appends CAs to this secret and removes them. It is kept in place.
  - name: client-ca
    kind: bundle
    from: [aws:temporal/prod/certs]
    to: [{ secret: aws:temporal/prod/certs, for: temporal, adopt: true }]
  # A worker gets a certificate from a new CA only once Temporal trusts it, and the old CA stays while a worker needs it.
  - name: "worker-{name}"
    optional: true
    from: ["aws:temporal/prod/issued/{name}"]
    to: [{ secret: "aws:temporal/prod/workers/{name}" }]
notify:
  # Temporal trusts a CA once this has succeeded. A command gets only PATH, HOME and a few other variables,
  # so keep the providers' credentials in files, or run a script that fetches them.
  - { type: command, syncs: [client-ca], run: [terraform, apply, -auto-approve], timeoutSeconds: 600 }
