apiVersion: v2
name: certcanon
description: Writes certificates to secret stores in one canonical form, and only when their meaning changed
type: application
version: 0.2.0
appVersion: 0.2.0
# Shards need backoffLimitPerIndex.
kubeVersion: ">=1.29.0-0"
