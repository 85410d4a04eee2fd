variable "name" {
  description = "The name of the role."
  type        = string
  default     = "certcanon"
}

variable "regions" {
  description = "The regions of the secrets, if not that of the provider alone. Each name is allowed in each region."
  type        = set(string)
  default     = []
}

variable "sources" {
  description = "Names of the secrets that certcanon only reads, passwords included. * is a wildcard."
  type        = set(string)
  default     = []
}

variable "destinations" {
  description = "Names of the secrets that certcanon writes. * is a wildcard."
  type        = set(string)
  default     = []
}

variable "create_secrets" {
  description = "Whether it may create a missing destination or certificate. If not, set create: false on the store."
  type        = bool
  default     = true
}

variable "list_secrets" {
  description = "Whether it may list the names of all secrets, which a pattern needs for its source and to find orphans among its destinations."
  type        = bool
  default     = false
}

variable "source_buckets" {
  description = "Names of the S3 buckets that it reads drops from."
  type        = set(string)
  default     = []
}

variable "kms_key_arns" {
  description = "Your own KMS keys, if they encrypt any of these secrets."
  type        = set(string)
  default     = []
}

variable "bucket_kms_key_arns" {
  description = "Your own KMS keys, if they encrypt the objects in source_buckets."
  type        = set(string)
  default     = []
}

variable "assume_role_arns" {
  description = "The roles that its stores name as roleArn. Each must trust this role."
  type        = set(string)
  default     = []
}

variable "assume_role_policy" {
  description = "Who may take the role, as a JSON policy. By default, EKS Pod Identity."
  type        = string
  default     = null
}

variable "certificates" {
  description = "The ACM certificates that certcanon writes, in any region: NAME or ARN, as in acm:NAME. * is a wildcard."
  type        = set(string)
  default     = []
}

variable "hold" {
  description = "Whether it may set and end a hold on those certificates, which rollback needs. On destinations it always may."
  type        = bool
  default     = true
}

variable "scan" {
  description = "Whether it may list and read every secret of the regions and every ACM certificate, for scan and init."
  type        = bool
  default     = false
}
