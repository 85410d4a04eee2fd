terraform {
  required_version = ">= 1.7"
  required_providers {
    azurerm = { source = "hashicorp/azurerm", version = ">= 4.74" }
  }
}

resource "azurerm_user_assigned_identity" "this" {
  name                = var.name
  resource_group_name = var.resource_group_name
  location            = var.location
}

# The built-in Secrets Officer could also delete and purge.
resource "azurerm_role_definition" "writer" {
  name              = "${var.name} writer for ${basename(var.key_vault_id)}"
  scope             = var.key_vault_id
  assignable_scopes = [var.key_vault_id]

  permissions {
    data_actions = [
      for action in concat(["getSecret", "setSecret", "readMetadata"], var.in_place || var.hold || var.prune ? ["update"] : []) :
      "Microsoft.KeyVault/vaults/secrets/${action}/action"
    ]
  }
}

resource "azurerm_role_assignment" "read" {
  for_each             = var.sources
  scope                = "${var.key_vault_id}/secrets/${each.key}"
  role_definition_name = "Key Vault Secrets User"
  principal_id         = azurerm_user_assigned_identity.this.principal_id
  principal_type       = "ServicePrincipal"
}

resource "azurerm_role_assignment" "write" {
  for_each           = var.destinations == null ? { vault = "" } : { for name in var.destinations : name => "/secrets/${name}" }
  scope              = "${var.key_vault_id}${each.value}"
  role_definition_id = azurerm_role_definition.writer.role_definition_resource_id
  principal_id       = azurerm_user_assigned_identity.this.principal_id
  principal_type     = "ServicePrincipal"
}

resource "azurerm_role_assignment" "list" {
  count                = var.list_secrets || var.scan ? 1 : 0
  scope                = var.key_vault_id
  role_definition_name = "Key Vault Reader"
  principal_id         = azurerm_user_assigned_identity.this.principal_id
  principal_type       = "ServicePrincipal"
}

resource "azurerm_role_assignment" "scan" {
  count                = var.scan ? 1 : 0
  scope                = var.key_vault_id
  role_definition_name = "Key Vault Secrets User"
  principal_id         = azurerm_user_assigned_identity.this.principal_id
  principal_type       = "ServicePrincipal"
}

# The built-in Certificates Officer could also delete and purge. Neither role reads a certificate's key.
resource "azurerm_role_definition" "importer" {
  count             = length(var.certificates) > 0 ? 1 : 0
  name              = "${var.name} importer for ${basename(var.key_vault_id)}"
  scope             = var.key_vault_id
  assignable_scopes = [var.key_vault_id]

  permissions {
    data_actions = [
      for action in concat(["read", "import/action"], var.hold ? ["update/action"] : []) :
      "Microsoft.KeyVault/vaults/certificates/${action}"
    ]
  }
}

resource "azurerm_role_assignment" "import" {
  for_each           = var.certificates
  scope              = each.key == "*" ? var.key_vault_id : "${var.key_vault_id}/certificates/${each.key}"
  role_definition_id = azurerm_role_definition.importer[0].role_definition_resource_id
  principal_id       = azurerm_user_assigned_identity.this.principal_id
  principal_type     = "ServicePrincipal"
}

resource "azurerm_federated_identity_credential" "this" {
  count                     = var.workload_identity == null ? 0 : 1
  name                      = var.name
  user_assigned_identity_id = azurerm_user_assigned_identity.this.id
  audience                  = [var.workload_identity.audience]
  issuer                    = var.workload_identity.issuer
  subject                   = "system:serviceaccount:${var.workload_identity.namespace}:${var.workload_identity.service_account}"
}

output "client_id" {
  description = "The identity to run certcanon as."
  value       = azurerm_user_assigned_identity.this.client_id
}
