output "certificate" {
  description = "The leaf alone."
  value       = module.public.certificate
}

output "chain" {
  description = "The leaf's issuers, nearest first. Empty if it has none."
  value       = module.public.chain
}

output "fullchain" {
  description = "The leaf, then its issuers."
  value       = module.public.fullchain
}

output "private_key" {
  description = "The leaf's key, for a write-only argument. Null without the input secret."
  value       = module.key.private_key
  sensitive   = true
  ephemeral   = true
}

output "suffix" {
  description = "Twelve hex digits that change exactly when fullchain does: a name for create_before_destroy."
  value       = module.public.suffix
}

output "key_version" {
  description = "The same as a number, for the version that goes with a write-only argument."
  value       = parseint(module.public.suffix, 16)
}
