# yaml-language-server: $schema=../certcanon.schema.json
# A Java keystore becomes a PFX for Application Gateway. Exporting the keystore again changes no byte of it.
stores:
  drops: { type: file, root: /var/drops }
  azure: { type: azure, url: "https://acme.vault.azure.net" }

syncs:
  - name: gateway
    # A folder with the keystore, and the root certificate beside it if the keystore has none.
    from: [drops:gateway]
    # List the key's password too, if it differs from the keystore's.
    passwords: [env:KEYSTORE_PASSWORD]
    # If the keystore contains several sites, name one:
    # select: shop.example.com
    to:
      # With the root and no password, as the gateway wants it from Key Vault.
      - { secret: azure:gateway-tls, format: pfx, includeRoot: true }
