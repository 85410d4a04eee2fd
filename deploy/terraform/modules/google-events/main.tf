terraform {
  required_version = ">= 1.7"
  required_providers {
    google = { source = "hashicorp/google", version = ">= 6.0" }
  }
}

variable "project" {
  description = "The project that has the secrets."
  type        = string
}

variable "name" {
  description = "The name of the topic, the subscription and the account that signs each push."
  type        = string
  default     = "certcanon-events"
}

variable "url" {
  description = "The public HTTPS address of a webhook of type pubsub: https://HOST/hooks/NAME. It is also the audience."
  type        = string
}

variable "service_agent_domain" {
  description = "How the addresses of Google's service agents end. A sovereign cloud has its own, such as s3ns-system.iam.gserviceaccount.com."
  type        = string
  default     = "iam.gserviceaccount.com"
}

data "google_project" "this" {
  project_id = var.project
}

resource "google_pubsub_topic" "this" {
  project = var.project
  name    = var.name
}

# This agent exists once you have run: gcloud beta services identity create --service secretmanager.googleapis.com
resource "google_pubsub_topic_iam_member" "secret_manager" {
  project = var.project
  topic   = google_pubsub_topic.this.name
  role    = "roles/pubsub.publisher"
  member  = "serviceAccount:service-${data.google_project.this.number}@gcp-sa-secretmanager.${var.service_agent_domain}"
}

# It has no role: it is only the name that the webhook checks.
resource "google_service_account" "push" {
  project    = var.project
  account_id = var.name
}

resource "google_service_account_iam_member" "pubsub" {
  service_account_id = google_service_account.push.name
  role               = "roles/iam.serviceAccountTokenCreator"
  member             = "serviceAccount:service-${data.google_project.this.number}@gcp-sa-pubsub.${var.service_agent_domain}"
}

resource "google_pubsub_subscription" "this" {
  project = var.project
  name    = var.name
  topic   = google_pubsub_topic.this.id
  filter  = "attributes.eventType = \"SECRET_VERSION_ADD\" OR attributes.eventType = \"SECRET_VERSION_ENABLE\""

  push_config {
    push_endpoint = var.url

    oidc_token {
      service_account_email = google_service_account.push.email
      audience              = var.url
    }
  }

  retry_policy {
    minimum_backoff = "10s"
    maximum_backoff = "600s"
  }

  # By default an idle subscription is deleted after 31 days, and renewals are rarer than that.
  expiration_policy {
    ttl = ""
  }
}

output "topic" {
  description = "Name it in the topics block of each source secret."
  value       = google_pubsub_topic.this.id

  # Secret Manager refuses a topic that it cannot publish to yet.
  depends_on = [google_pubsub_topic_iam_member.secret_manager]
}

output "webhook" {
  description = "The entry for webhooks: in certcanon's config."
  value       = { type = "pubsub", audience = var.url, serviceAccount = google_service_account.push.email }
}
