# A cache on a service and on a bucket, each with a key for signed URLs.

variable "updated" {
  default = false
}

resource "google_compute_backend_service" "site" {
  name                  = "site"
  load_balancing_scheme = "EXTERNAL_MANAGED"
  enable_cdn            = true
  cdn_policy {
    cache_mode                   = var.updated ? "FORCE_CACHE_ALL" : "USE_ORIGIN_HEADERS"
    default_ttl                  = var.updated ? 60 : null
    negative_caching             = true
    signed_url_cache_max_age_sec = 600
    negative_caching_policy {
      code = 404
      ttl  = 0
    }
    cache_key_policy {
      include_host           = true
      include_query_string   = true
      query_string_blacklist = ["utm"]
    }
    bypass_cache_on_request_headers {
      header_name = "X-Fresh"
    }
  }
}

resource "google_compute_backend_service_signed_url_key" "site" {
  name            = var.updated ? "second" : "first"
  key_value       = "c2l4dGVlbiBieXRlIGtleQ=="
  backend_service = google_compute_backend_service.site.name
}

resource "google_compute_backend_bucket" "films" {
  name        = "films"
  bucket_name = "films"
  enable_cdn  = true
  cdn_policy {
    max_ttl = var.updated ? 7200 : 86400
    cache_key_policy {
      query_string_whitelist = ["v"]
    }
  }
}

resource "google_compute_backend_bucket_signed_url_key" "films" {
  name           = "first"
  key_value      = "c2l4dGVlbiBieXRlIGtleQ=="
  backend_bucket = google_compute_backend_bucket.films.name
}
