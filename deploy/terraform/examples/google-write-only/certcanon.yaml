stores:
  drops: { type: file, root: drops }
  gcp: { type: gcp, project: demo }
syncs:
  - name: shop
    from: [drops:shop]
    to:
      - { secret: gcp:shop-tls, for: google-compute }
  # A sync of its own, so that the public half never runs ahead of a rotation that shop-tls refused.
  - name: shop-public
    from: [gcp:shop-tls]
    to:
      - { secret: gcp:shop-public, format: fullchain }
