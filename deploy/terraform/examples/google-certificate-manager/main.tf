# No key is in the state, and a rotation needs no Terraform run.
terraform {
  required_version = ">= 1.7"
  required_providers {
    google = { source = "hashicorp/google", version = ">= 6.0" }
  }
}

provider "google" {
  project = "demo"
}

module "shop" {
  source  = "../../modules/google-certificate"
  project = "demo"
  name    = "shop"
}

# Give this map to the load balancer's proxy, as certificate_map.
resource "google_certificate_manager_certificate_map" "shop" {
  name = "shop"
}

resource "google_certificate_manager_certificate_map_entry" "shop" {
  name         = "shop"
  map          = google_certificate_manager_certificate_map.shop.name
  matcher      = "PRIMARY"
  certificates = [module.shop.id]
}
