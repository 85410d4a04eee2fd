# Turns a destination's format, encoding or fields, as certcanon's config writes them, into one list of places to read.
terraform {
  required_version = ">= 1.7"
}

variable "format" {
  type = string
}

variable "encoding" {
  type = string

  validation {
    condition     = var.encoding == null || var.encoding == "base64"
    error_message = "The only encoding that a reader takes is base64."
  }
}

variable "fields" {
  type = any

  validation {
    condition     = var.fields == null || can([for key in keys(var.fields) : lower(try(var.fields[key].format, var.fields[key]))])
    error_message = "Give each key of fields a format, as in { \"tls.crt\" = \"fullchain\" } or { crt = { format = \"fullchain\", encoding = \"base64\" } }."
  }

  validation {
    condition     = try(alltrue([for field in var.fields : try(field.encoding, "base64") == "base64"]), true)
    error_message = "The only encoding that a field takes is base64."
  }

  validation {
    condition     = try(alltrue([for key in keys(var.fields) : length(split("/", key)) <= 7 if startswith(key, "/")]), true)
    error_message = "A JSON Pointer in fields may be six levels deep at most."
  }
}

locals {
  json_fields = { certificate = "certificate", chain = "chain", private_key = "private_key" }

  # A secret that is not JSON is read as if it were the one field "value".
  whole_value = { value = { format = var.format, encoding = var.encoding } }

  # A conditional would need these three to be of one type.
  fields = merge(
    var.fields,
    { for key, field in local.json_fields : key => field if var.fields == null && var.format == "json" },
    { for key, field in local.whole_value : key => field if var.fields == null && var.format != "json" },
  )
}

output "is_json" {
  value = var.fields != null || var.format == "json"
}

output "by_key" {
  value = {
    for key, field in local.fields : key => {
      format    = try(field.format, field)
      is_base64 = try(field.encoding, null) == "base64"
      # The steps of a JSON Pointer (RFC 6901). Any other key has none.
      path = [for step in regexall("/([^/]*)", key) : replace(replace(step[0], "~1", "/"), "~0", "~") if startswith(key, "/")]
    }
  }
}
