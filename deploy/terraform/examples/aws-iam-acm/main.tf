# This keeps the key in the state and in every saved plan. For ACM, ../aws-alb does not; IAM has no other way.
terraform {
  required_version = ">= 1.7"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.0" }
  }
}

provider "aws" {
  region = "us-east-1"
}

module "shop" {
  source = "../../modules/aws-reader"
  secret = "tls/shop"
}

resource "aws_iam_server_certificate" "shop" {
  name             = "shop-${module.shop.suffix}"
  certificate_body = module.shop.certificate
  private_key      = module.shop.private_key
  # IAM gives the chain back without its last newline.
  certificate_chain = trimspace(module.shop.chain)

  lifecycle {
    create_before_destroy = true
  }
}

# A rotation imports again in place, so listeners keep the same ARN.
resource "aws_acm_certificate" "shop" {
  certificate_body  = module.shop.certificate
  certificate_chain = module.shop.chain
  private_key       = module.shop.private_key

  lifecycle {
    create_before_destroy = true
  }
}
