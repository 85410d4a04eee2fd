output "certificate" {
  description = "The leaf alone."
  value       = module.parts.certificate
}

output "chain" {
  description = "The leaf's issuers, nearest first. Empty if it has none."
  value       = module.parts.chain
}

output "fullchain" {
  description = "The leaf, then its issuers."
  value       = module.parts.fullchain
}

output "private_key" {
  description = "The leaf's key. Null if the secret has none."
  value       = module.parts.private_key
  sensitive   = true
}

output "value" {
  description = "The whole secret, as stored."
  value       = local.value
  sensitive   = true
}

output "fields" {
  description = "The text at each key of the input fields, with base64 undone where the field has that encoding."
  value       = module.parts.fields
  sensitive   = true
}

output "suffix" {
  description = "Twelve hex digits that change exactly when the value, or one of fields, does: a name for create_before_destroy."
  value       = module.parts.suffix
}
