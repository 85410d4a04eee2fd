# Finds the ids of a certificate that certcanon imports into Key Vault. They name no version, so a rotation keeps them.
terraform {
  required_version = ">= 1.7"
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = ">= 4.4" } # App Service takes an id without a version from 4.4
  }
}

variable "name" {
  description = "NAME in the destination of a store of type azure-certificates."
  type        = string
}

variable "key_vault_id" {
  description = "The resource id of the vault that has it."
  type        = string
}

# This reads the certificate object, which is public. The secret behind it contains the key, and is only named.
data "azurerm_key_vault_certificate" "this" {
  key_vault_id = var.key_vault_id
  name         = var.name
}

output "secret_id" {
  description = "For key_vault_secret_id, as on Application Gateway and App Service."
  value       = data.azurerm_key_vault_certificate.this.versionless_secret_id
}

output "certificate_id" {
  description = "For key_vault_certificate_id, as on Front Door."
  value       = data.azurerm_key_vault_certificate.this.versionless_id
}
