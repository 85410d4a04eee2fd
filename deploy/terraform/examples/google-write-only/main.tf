# No key is in the state. A rotation is one replacement.
terraform {
  required_version = ">= 1.11"
  required_providers {
    google = { source = "hashicorp/google", version = ">= 7.33" }
  }
}

provider "google" {
  project = "demo"
  region  = "us-central1"
}

module "shop" {
  source        = "../../modules/google-keyless-reader"
  public_secret = "shop-public"
  secret        = "shop-tls"
}

resource "google_compute_region_ssl_certificate" "shop" {
  name                   = "shop-${module.shop.suffix}"
  certificate            = module.shop.fullchain
  private_key_wo         = module.shop.private_key
  private_key_wo_version = module.shop.key_version

  # A certificate in use cannot be deleted, so its successor comes first, under a new name.
  lifecycle {
    create_before_destroy = true
  }
}
