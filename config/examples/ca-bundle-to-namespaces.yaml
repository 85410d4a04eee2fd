# yaml-language-server: $schema=../certcanon.schema.json
# The CAs in one ConfigMap, handed out to every namespace that is labelled trust=yes.
stores:
  own: { type: kubernetes, kind: configmap, watch: true }
  maps: { type: kubernetes, kind: configmap, namespace: "*", namespaceSelector: trust=yes }

syncs:
  - name: ca
    kind: bundle
    from: [own:ca-sources]
    to: [{ secret: "maps:*/ca", fields: { ca.crt: bundle } }]
