# This keeps the key in the state and in every saved plan. ../google-write-only does not.
terraform {
  required_version = ">= 1.7"
  required_providers {
    google = { source = "hashicorp/google", version = ">= 6.0" }
  }
}

provider "google" {
  project = "demo"
  region  = "us-central1"
}

# One secret contains the certificate and its key, so a plan cannot read half of a rotation.
module "shop" {
  source = "../../modules/google-reader"
  secret = "shop-tls"
}

# A depends_on, if you need one, goes on this resource and never on the module above.
resource "google_compute_region_ssl_certificate" "shop" {
  name        = "shop-${module.shop.suffix}"
  certificate = module.shop.fullchain
  private_key = module.shop.private_key

  # A certificate in use cannot be deleted, so its successor comes first, under a new name.
  lifecycle {
    create_before_destroy = true
  }
}
