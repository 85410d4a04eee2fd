# Finds the ARN of a certificate that certcanon imports into ACM. A rotation keeps the ARN, and ACM never gives the key.
terraform {
  required_version = ">= 1.7"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.0" }
  }
}

variable "name" {
  description = "NAME in the destination acm:NAME."
  type        = string
}

variable "region" {
  description = "The region that has it, if not that of the provider. CloudFront needs us-east-1."
  type        = string
  default     = null
}

data "aws_acm_certificate" "this" {
  region = var.region
  tags   = { "certcanon:name" = var.name }

  # ACM lists only RSA 1024 and 2048 unless it is asked for more.
  key_types = ["RSA_1024", "RSA_2048", "RSA_3072", "RSA_4096", "EC_prime256v1", "EC_secp384r1", "EC_secp521r1"]

  # An expired certificate keeps its ARN, and must not stop every plan until it is renewed.
  statuses = ["ISSUED", "EXPIRED"]
}

output "arn" {
  description = "For a listener, a distribution or an API's domain."
  value       = data.aws_acm_certificate.this.arn
}
