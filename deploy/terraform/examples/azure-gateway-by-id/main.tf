# No key is in the state, and a rotation needs no Terraform run.
terraform {
  required_version = ">= 1.7"
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = ">= 4.4" } # App Service takes an id without a version from 4.4
  }
}

provider "azurerm" {
  features {}
}

variable "subnet_id" {
  description = "The gateway's own subnet."
  type        = string
}

variable "public_ip_address_id" {
  description = "The gateway's public address."
  type        = string
}

variable "identity_id" {
  description = "A user-assigned identity that is a Key Vault Secrets User of the vault."
  type        = string
}

data "azurerm_key_vault" "acme" {
  name                = "acme"
  resource_group_name = "web"
}

module "shop" {
  source       = "../../modules/azure-certificate"
  key_vault_id = data.azurerm_key_vault.acme.id
  name         = "shop"
}

resource "azurerm_application_gateway" "shop" {
  name                = "shop"
  resource_group_name = "web"
  location            = "westeurope"

  # With no version in the id, the gateway fetches each rotation itself.
  ssl_certificate {
    name                = "shop"
    key_vault_secret_id = module.shop.secret_id
  }

  identity {
    type         = "UserAssigned"
    identity_ids = [var.identity_id]
  }

  sku {
    name     = "Standard_v2"
    tier     = "Standard_v2"
    capacity = 1
  }

  gateway_ip_configuration {
    name      = "gateway"
    subnet_id = var.subnet_id
  }

  frontend_ip_configuration {
    name                 = "public"
    public_ip_address_id = var.public_ip_address_id
  }

  backend_address_pool {
    name = "shop"
  }

  backend_http_settings {
    name                  = "shop"
    protocol              = "Http"
    port                  = 80
    cookie_based_affinity = "Disabled"
  }

  frontend_port {
    name = "https"
    port = 443
  }

  http_listener {
    name                           = "shop"
    protocol                       = "Https"
    frontend_ip_configuration_name = "public"
    frontend_port_name             = "https"
    ssl_certificate_name           = "shop"
  }

  request_routing_rule {
    name                       = "shop"
    priority                   = 1
    rule_type                  = "Basic"
    http_listener_name         = "shop"
    backend_address_pool_name  = "shop"
    backend_http_settings_name = "shop"
  }
}
