# The certificate by-data keeps the key in the state and in every saved plan. ../azure-gateway-by-id does not.
terraform {
  required_version = ">= 1.7"
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = ">= 4.0" }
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
  description = "A user-assigned identity that is a Key Vault Secrets User of shop-gateway."
  type        = string
}

data "azurerm_key_vault" "acme" {
  name                = "acme"
  resource_group_name = "web"
}

module "pfx" {
  source       = "../../modules/azure-reader"
  key_vault_id = data.azurerm_key_vault.acme.id
  secret       = "shop-pfx"
  format       = "pfx"
}

data "azurerm_key_vault_secret" "pfx_password" {
  key_vault_id = data.azurerm_key_vault.acme.id
  name         = "shop-pfx-password"
}

locals {
  # One listener for each way to give the gateway a certificate. Keep the one you want.
  ports = { by-vault-id = 443, by-data = 8443 }
}

resource "azurerm_application_gateway" "shop" {
  name                = "shop"
  resource_group_name = "web"
  location            = "westeurope"

  # With no version in the id, the gateway fetches each rotation itself.
  ssl_certificate {
    name                = "by-vault-id"
    key_vault_secret_id = "${data.azurerm_key_vault.acme.vault_uri}secrets/shop-gateway"
  }

  # For a gateway that cannot reach the vault. A rotation is one update in place.
  ssl_certificate {
    name     = "by-data"
    data     = module.pfx.value
    password = data.azurerm_key_vault_secret.pfx_password.value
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

  dynamic "frontend_port" {
    for_each = local.ports
    content {
      name = frontend_port.key
      port = frontend_port.value
    }
  }

  dynamic "http_listener" {
    for_each = local.ports
    content {
      name                           = http_listener.key
      protocol                       = "Https"
      frontend_ip_configuration_name = "public"
      frontend_port_name             = http_listener.key
      ssl_certificate_name           = http_listener.key
    }
  }

  dynamic "request_routing_rule" {
    for_each = local.ports
    content {
      name                       = request_routing_rule.key
      priority                   = request_routing_rule.value
      rule_type                  = "Basic"
      http_listener_name         = request_routing_rule.key
      backend_address_pool_name  = "shop"
      backend_http_settings_name = "shop"
    }
  }
}
