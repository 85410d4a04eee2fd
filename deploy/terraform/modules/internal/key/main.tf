# Gives the key in an ephemeral secret, but only if that secret also contains the certificate that was planned.
terraform {
  required_version = ">= 1.10"
}

variable "public" {
  description = "The outputs of the reader of the public secret."
  type        = object({ value = string, certificate = string })
  sensitive   = true

  validation {
    condition     = var.public.certificate != null && !strcontains(var.public.value, "PRIVATE KEY")
    error_message = "public_secret must name a secret of format fullchain, with no key in it. If this plan was saved, delete the file: it contains that secret."
  }
}

variable "name" {
  description = "The name of the secret with the key, or null if no key is wanted."
  type        = string
}

variable "value" {
  type      = string
  sensitive = true
  ephemeral = true
}

variable "format" {
  type = string
}

variable "encoding" {
  type = string
}

variable "fields" {
  type = any
}

module "fields" {
  source   = "../fields"
  format   = var.format
  encoding = var.encoding
  fields   = var.fields
}

locals {
  # These three are as in ../parts, which cannot be called here: no module takes both plain and ephemeral values.
  document = try(jsondecode(module.fields.is_json ? var.value : jsonencode({ value = var.value })), {})

  # A top-level key of that very name comes before a pointer. Terraform has no recursion, so each depth is spelt out.
  stored = {
    for key, field in module.fields.by_key : key => try(local.document[key], [
      null,
      try(local.document[field.path[0]], null),
      try(local.document[field.path[0]][field.path[1]], null),
      try(local.document[field.path[0]][field.path[1]][field.path[2]], null),
      try(local.document[field.path[0]][field.path[1]][field.path[2]][field.path[3]], null),
      try(local.document[field.path[0]][field.path[1]][field.path[2]][field.path[3]][field.path[4]], null),
      try(local.document[field.path[0]][field.path[1]][field.path[2]][field.path[3]][field.path[4]][field.path[5]], null),
    ][length(field.path)])
  }
  texts = {
    for key, field in module.fields.by_key :
    key => try(field.is_base64 ? base64decode(replace(local.stored[key], "/\\s/", "")) : tostring(local.stored[key]), null)
  }

  text_with = {
    for part, formats in { leaf = ["certificate", "fullchain", "combined"], key = ["private_key", "combined"] } :
    part => join("\n", compact([for key, field in module.fields.by_key : local.texts[key] if contains(formats, field.format)]))
  }
  key = try(regex("(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----\r?\n?", local.text_with.key), null)

  # An adopted secret may wrap its lines in another way than the public one.
  leaf_pattern = "-----BEGIN CERTIFICATE-----([^-]+)-----END"
  leaf         = try(replace(regex(local.leaf_pattern, local.text_with.leaf)[0], "/\\s/", ""), null)
  planned_leaf = try(replace(regex(local.leaf_pattern, var.public.certificate)[0], "/\\s/", ""), null)

  is_complete = local.leaf != null && local.key != null
  is_pair     = local.is_complete && local.leaf == local.planned_leaf
}

output "private_key" {
  value     = local.is_pair ? local.key : null
  sensitive = true
  ephemeral = true

  precondition {
    condition     = var.name == null || local.is_complete
    error_message = "The secret ${coalesce(var.name, "-")} must contain both a certificate and its key. Run certcanon sync, or set format or fields."
  }

  # Terraform reads the secret again at apply, and checks this again.
  precondition {
    condition     = !local.is_complete || local.is_pair
    error_message = "The secret ${coalesce(var.name, "-")} contains another certificate than public_secret did at plan time. Let certcanon finish the rotation, and plan again."
  }
}
