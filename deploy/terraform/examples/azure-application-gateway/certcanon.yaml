stores:
  drops: { type: file, root: drops }
  azure: { type: azure, url: "https://acme.vault.azure.net" }
syncs:
  - name: shop
    from: [drops:shop] # a JKS, a PFX or PEM files
    passwords: [env:KEYSTORE_PASSWORD]
    to:
      # Each is a PFX with the root inside. The one that the gateway fetches itself must have no password.
      - { secret: azure:shop-gateway, for: azure-application-gateway }
      - { secret: azure:shop-pfx, for: azure-application-gateway, password: azure:shop-pfx-password }
