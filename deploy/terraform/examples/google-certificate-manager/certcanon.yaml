stores:
  drops: { type: file, root: drops }
  certificates: { type: gcp-certificates, project: demo, location: global }
syncs:
  - name: shop
    from: [drops:shop]
    to:
      - { secret: certificates:shop, for: google-certificate-manager }
