stores:
  aws: { type: aws, region: us-east-1 }
syncs:
  - name: client-ca
    kind: bundle
    from: [aws:temporal/prod/certs]
    to:
      # A second secret, so that no plan can read a job's raw bytes.
      # To repair the first one in place instead, name it here: aws:temporal/prod/certs.
      - { secret: aws:temporal/prod/client-ca, for: temporal }
