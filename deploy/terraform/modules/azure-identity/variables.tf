variable "name" {
  description = "The name of the managed identity."
  type        = string
  default     = "certcanon"
}

variable "resource_group_name" {
  description = "The resource group for the identity."
  type        = string
}

variable "location" {
  description = "The region for the identity."
  type        = string
}

variable "key_vault_id" {
  description = "The resource id of a vault that uses Azure RBAC."
  type        = string
}

variable "sources" {
  description = "Names of the existing secrets that certcanon only reads, passwords included."
  type        = set(string)
  default     = []
}

variable "destinations" {
  description = "Names of the existing secrets that certcanon writes, the outbox included. Null allows the whole vault, so that it can create them."
  type        = set(string)
  default     = []
}

variable "list_secrets" {
  description = "Whether it may list the names of all secrets and certificates, which a pattern needs for its source and to find orphans among its destinations."
  type        = bool
  default     = false
}

variable "workload_identity" {
  description = "The AKS cluster's OIDC issuer, and the service account that may act as this identity. A national cloud may have another audience."
  type = object({
    issuer          = string
    namespace       = string
    service_account = string
    audience        = optional(string, "api://AzureADTokenExchange")
  })
  default = null
}

variable "certificates" {
  description = "Names of the existing Key Vault certificates that certcanon writes. [\"*\"] allows the whole vault, so that it can create them."
  type        = set(string)
  default     = []
}

variable "prune" {
  description = "Whether it may disable earlier versions of destinations, for prune and keepVersions."
  type        = bool
  default     = false
}

variable "in_place" {
  description = "Whether it may tag the versions of destinations to mark the accepted one, which a secret in place needs."
  type        = bool
  default     = true
}

variable "hold" {
  description = "Whether it may tag destinations and certificates to set and end a hold, which rollback needs."
  type        = bool
  default     = true
}

variable "scan" {
  description = "Whether it may list and read every secret and certificate of the vault, for scan and init."
  type        = bool
  default     = false
}
