stores:
  drops: { type: file, root: drops }
  certificates: { type: azure-certificates, url: "https://acme.vault.azure.net" }
syncs:
  - name: shop
    from: [drops:shop]
    to:
      - { secret: certificates:shop, for: azure-application-gateway }
