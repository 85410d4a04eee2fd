stores:
  drops: { type: file, root: drops }
  aws: { type: aws, region: us-east-1 }
syncs:
  - name: shop
    from: [drops:shop]
    to:
      # For a private CA, add includeRoot: true.
      - { secret: aws:tls/shop, for: [aws-iam, aws-acm] }
