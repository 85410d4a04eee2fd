# yaml-language-server: $schema=../certcanon.schema.json
# Every TLS Secret that is labelled export=yes, in any namespace, copied to AWS Secrets Manager.
stores:
  cluster: { type: kubernetes, namespace: "*", selector: export=yes, types: [kubernetes.io/tls] }
  aws: { type: aws, region: eu-west-1 }

syncs:
  # A namespace has no dot, so no two Secrets get one name.
  - name: "{namespace}.{name}"
    from: ["cluster:{namespace}/{name}"]
    to: [{ secret: "aws:k8s/{namespace}/{name}" }]
