# Gives the id of a certificate that certcanon keeps in Certificate Manager. A rotation keeps the id.
# It makes no call: the provider can only list certificates, in its own project, and reads the first page alone.
terraform {
  required_version = ">= 1.7"
}

variable "name" {
  description = "NAME in the destination of a store of type gcp-certificates."
  type        = string
}

variable "project" {
  description = "That store's project."
  type        = string
}

variable "location" {
  description = "That store's location."
  type        = string
  default     = "global"
}

output "id" {
  description = "For a certificate map entry, or for certificate_manager_certificates on a proxy."
  value       = "projects/${var.project}/locations/${var.location}/certificates/${var.name}"
}
