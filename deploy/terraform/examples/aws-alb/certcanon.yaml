stores:
  drops: { type: file, root: drops }
  acm: { type: acm, region: us-east-1 }
syncs:
  - name: shop
    from: [drops:shop]
    to:
      - { secret: acm:shop, for: aws-alb }
