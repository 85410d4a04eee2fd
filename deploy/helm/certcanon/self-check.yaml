# Runs when no config is given: it copies the cluster's CA, which every namespace has, to the pod's scratch space.
stores:
  drops: { type: file, root: /var/drops }
  scratch: { type: file, root: /var/scratch }
syncs:
  - name: self-check
    kind: bundle
    from: [drops:cluster-ca]
    to: [{ secret: scratch:cluster-ca.pem }]
