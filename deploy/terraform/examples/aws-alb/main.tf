# No key is in the state, and a rotation needs no Terraform run.
terraform {
  required_version = ">= 1.7"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 6.0" }
  }
}

provider "aws" {
  region = "us-east-1"
}

variable "subnet_ids" {
  description = "Two or more subnets, in different zones."
  type        = list(string)
}

module "shop" {
  source = "../../modules/aws-certificate"
  name   = "shop"
}

resource "aws_lb" "shop" {
  name    = "shop"
  subnets = var.subnet_ids
}

resource "aws_lb_listener" "shop" {
  load_balancer_arn = aws_lb.shop.arn
  port              = 443
  protocol          = "HTTPS"
  ssl_policy        = "ELBSecurityPolicy-TLS13-1-2-2021-06"
  certificate_arn   = module.shop.arn

  default_action {
    type = "fixed-response"

    fixed_response {
      content_type = "text/plain"
      message_body = "shop"
      status_code  = "200"
    }
  }
}
