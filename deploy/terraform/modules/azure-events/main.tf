terraform {
  required_version = ">= 1.7"
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = ">= 4.0" }
  }
}

variable "name" {
  description = "The name of the event subscription."
  type        = string
  default     = "certcanon"
}

variable "key_vault_id" {
  description = "The resource id of the vault that has the sources."
  type        = string
}

variable "url" {
  description = "The HTTPS address of a webhook of type eventgrid: https://HOST/hooks/NAME. Event Grid calls it during apply, so start certcanon first."
  type        = string
}

variable "token" {
  description = "That webhook's secret."
  type        = string
  sensitive   = true
}

resource "azurerm_eventgrid_event_subscription" "this" {
  name                  = var.name
  scope                 = var.key_vault_id
  event_delivery_schema = "EventGridSchema"
  included_event_types = [
    "Microsoft.KeyVault.SecretNewVersionCreated",
    "Microsoft.KeyVault.CertificateNewVersionCreated",
  ]

  webhook_endpoint {
    url = "${var.url}?token=${urlencode(var.token)}"

    # Azure's defaults. It reports them back, so leaving them out would be a diff on every plan.
    max_events_per_batch              = 1
    preferred_batch_size_in_kilobytes = 64
  }
}
