# The CA's key is made here, so it is in the state. The key of the request never reaches Terraform.
terraform {
  required_version = ">= 1.7"
  required_providers {
    tls = { source = "hashicorp/tls", version = ">= 4.0" }
  }
}

variable "request_file" {
  description = "The request that certcanon keeps."
  type        = string
  default     = "store/worker.csr"
}

resource "tls_private_key" "ca" {
  algorithm   = "ECDSA"
  ecdsa_curve = "P256"
}

resource "tls_self_signed_cert" "ca" {
  private_key_pem       = tls_private_key.ca.private_key_pem
  is_ca_certificate     = true
  validity_period_hours = 24 * 3650
  allowed_uses          = ["cert_signing"]

  subject {
    common_name = "Example client CA"
  }
}

resource "tls_locally_signed_cert" "worker" {
  # From a cloud store, use its reader module with format = "csr", and the output named value.
  cert_request_pem      = file(var.request_file)
  ca_cert_pem           = tls_self_signed_cert.ca.cert_pem
  ca_private_key_pem    = tls_private_key.ca.private_key_pem
  validity_period_hours = 24 * 90
  early_renewal_hours   = 24 * 30
  allowed_uses          = ["digital_signature", "client_auth"]

  lifecycle {
    create_before_destroy = true
  }
}

output "certificate" {
  value = tls_locally_signed_cert.worker.cert_pem
}
