provider "aws" {
  region = "us-east-1"
}

# A job edits this secret. Terraform reads only the version that certcanon has accepted, so run certcanon sync first.
module "client_ca" {
  source   = "../../modules/aws-reader"
  secret   = "temporal/prod/certs"
  format   = "bundle"
  accepted = true
}

locals {
  accepted_client_ca = base64encode(module.client_ca.value)
}
