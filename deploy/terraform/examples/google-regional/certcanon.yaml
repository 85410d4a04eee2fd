stores:
  drops: { type: file, root: drops }
  gcp: { type: gcp, project: demo }
syncs:
  - name: shop
    from: [drops:shop]
    to:
      - { secret: gcp:shop-tls, for: google-compute }
