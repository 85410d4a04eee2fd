variable "project" {
  description = "The project of the service account, and of each secret that is given by its short name."
  type        = string
}

variable "location" {
  description = "The region of each secret that is given by its short name, if those are regional secrets."
  type        = string
  default     = null
}

variable "name" {
  description = "The id of the service account."
  type        = string
  default     = "certcanon"
}

variable "sources" {
  description = "The existing secrets that certcanon only reads, passwords included: NAME, projects/P/secrets/NAME or projects/P/locations/L/secrets/NAME."
  type        = set(string)
  default     = []
}

variable "destinations" {
  description = "The existing secrets that certcanon writes, named as in sources. It may create none: set create: false on the store."
  type        = set(string)
  default     = []
}

variable "list_secrets" {
  description = "Whether it may list the names of all secrets in project, which a pattern needs for its source and to find orphans among its destinations."
  type        = bool
  default     = false
}

variable "list_projects" {
  description = "Other projects in which it may list them."
  type        = set(string)
  default     = []
}

variable "kubernetes_service_accounts" {
  description = "The GKE service accounts that may act as it, each as NAMESPACE/NAME."
  type        = set(string)
  default     = []
}

variable "workload_pool" {
  description = "The cluster's workload pool, if it is not PROJECT.svc.id.goog: for a cluster in another project, or in a sovereign cloud."
  type        = string
  default     = null
}

variable "certificate_projects" {
  description = "The projects in which certcanon writes to Certificate Manager, which has no roles on single certificates."
  type        = set(string)
  default     = []
}

variable "history" {
  description = "Whether it may list the versions of destinations, so that history shows their dates."
  type        = bool
  default     = false
}

variable "prune" {
  description = "Whether it may destroy earlier versions of destinations, for prune and keepVersions."
  type        = bool
  default     = false
}

variable "in_place" {
  description = "Whether it may change the settings of destinations to mark the accepted version, which a secret in place needs."
  type        = bool
  default     = true
}

variable "hold" {
  description = "Whether it may change the settings of destinations to set a hold, which rollback needs."
  type        = bool
  default     = true
}

variable "scan" {
  description = "Whether it may list and read every secret in project and list_projects, for scan and init."
  type        = bool
  default     = false
}
