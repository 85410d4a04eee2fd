terraform {
  required_version = ">= 1.7"
  required_providers {
    google = { source = "hashicorp/google", version = ">= 6.0" }
  }
}

locals {
  full_name = "^projects/(?P<project>[^/]+)(?:/locations/(?P<location>[^/]+))?/secrets/(?P<id>[^/]+)$"
  secrets = {
    for name in setunion(var.sources, var.destinations) :
    name => try(regex(local.full_name, name), { project = var.project, location = var.location, id = name })
  }

  # Global and regional secrets take different resources.
  global   = { for name, secret in local.secrets : name => secret if secret.location == null }
  regional = { for name, secret in local.secrets : name => secret if secret.location != null }
}

resource "google_service_account" "this" {
  project    = var.project
  account_id = var.name
}

resource "google_secret_manager_secret_iam_member" "read" {
  for_each  = local.global
  project   = each.value.project
  secret_id = each.value.id
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.this.member
}

resource "google_secret_manager_secret_iam_member" "write" {
  for_each  = { for name, secret in local.global : name => secret if contains(var.destinations, name) }
  project   = each.value.project
  secret_id = each.value.id
  role      = "roles/secretmanager.secretVersionAdder"
  member    = google_service_account.this.member
}

resource "google_secret_manager_regional_secret_iam_member" "read" {
  for_each  = local.regional
  project   = each.value.project
  location  = each.value.location
  secret_id = each.value.id
  role      = "roles/secretmanager.secretAccessor"
  member    = google_service_account.this.member
}

resource "google_secret_manager_regional_secret_iam_member" "write" {
  for_each  = { for name, secret in local.regional : name => secret if contains(var.destinations, name) }
  project   = each.value.project
  location  = each.value.location
  secret_id = each.value.id
  role      = "roles/secretmanager.secretVersionAdder"
  member    = google_service_account.this.member
}

# Names and settings, never values.
resource "google_project_iam_member" "list" {
  count   = var.list_secrets || var.scan ? 1 : 0
  project = var.project
  role    = "roles/secretmanager.viewer"
  member  = google_service_account.this.member
}

resource "google_project_iam_member" "list_elsewhere" {
  for_each = var.list_projects
  project  = each.key
  role     = "roles/secretmanager.viewer"
  member   = google_service_account.this.member
}

resource "google_project_iam_member" "scan" {
  for_each = var.scan ? setunion([var.project], var.list_projects) : []
  project  = each.key
  role     = "roles/secretmanager.secretAccessor"
  member   = google_service_account.this.member
}

resource "google_service_account_iam_member" "workload_identity" {
  for_each           = var.kubernetes_service_accounts
  service_account_id = google_service_account.this.name
  role               = "roles/iam.workloadIdentityUser"
  member             = "serviceAccount:${coalesce(var.workload_pool, "${var.project}.svc.id.goog")}[${each.key}]"
}

output "email" {
  description = "The service account to run certcanon as."
  value       = google_service_account.this.email
}
