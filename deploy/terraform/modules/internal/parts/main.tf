# Splits a secret's value into the outputs that the three readers share.
terraform {
  required_version = ">= 1.7"
}

variable "name" {
  description = "The secret's name, for messages."
  type        = string
}

variable "value" {
  type      = string
  sensitive = true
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
  missing = [for key, text in local.texts : key if nonsensitive(text == null)]

  by_format = { for key, field in module.fields.by_key : field.format => local.texts[key]... if !contains(local.missing, key) }

  # A part that has a field to itself keeps its bytes, so that taking over a live secret changes no plan.
  # The exception is a public part with a key inside, which must not be shown.
  as_stored = {
    for format, texts in local.by_format : format => nonsensitive(texts[0])
    if contains(["certificate", "chain", "fullchain"], format) && nonsensitive(!strcontains(texts[0], "PRIVATE KEY"))
  }

  # Any other part is cut out of a field that contains more.
  certificates = {
    for format, texts in local.by_format :
    format => nonsensitive(regexall("(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\r?\n?", texts[0]))
  }
  served = try(local.certificates.fullchain, local.certificates.combined, local.certificates.certificate, [])

  certificate = try(local.as_stored.certificate, local.served[0], null)
  chain = try(
    local.as_stored.chain,
    join("", local.certificates.chain),
    join("", slice(local.served, 1, length(local.served))),
    null,
  )
  fullchain = try(
    local.as_stored.fullchain,
    join("", local.certificates.fullchain),
    join("", local.certificates.combined),
    # Text that was adopted may lack its last newline.
    join("", [local.certificate, endswith(local.certificate, "\n") ? "" : "\n", local.as_stored.chain]),
    local.certificate,
  )
  private_key = try(
    local.by_format.private_key[0],
    regex("(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----\r?\n?", local.by_format.combined[0]),
    null,
  )
}

output "certificate" {
  value = local.certificate

  precondition {
    condition     = var.fields != null || var.format != "json" || local.certificate != null
    error_message = "The secret ${var.name} is not in certcanon's json format. Run certcanon sync, or set format or fields."
  }

  precondition {
    condition     = var.fields == null || length(local.missing) == 0
    error_message = "The secret ${var.name} has no text in the given encoding at ${jsonencode(local.missing)}. Run certcanon sync, or correct fields."
  }
}

output "chain" {
  value = local.chain
}

output "fullchain" {
  value = local.fullchain
}

output "private_key" {
  value     = local.private_key
  sensitive = true
}

output "fields" {
  value     = var.fields == null ? null : local.texts
  sensitive = true
}

output "suffix" {
  # With fields, the secret's other keys are someone else's, and their changes must replace nothing.
  value = nonsensitive(substr(sha256(var.fields == null ? var.value : jsonencode(local.texts)), 0, 12))
}
