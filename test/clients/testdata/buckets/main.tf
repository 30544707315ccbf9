variable "bucket" {
  default = "blue"
}

resource "google_compute_backend_bucket" "site" {
  name                    = "site"
  bucket_name             = var.bucket
  compression_mode        = "AUTOMATIC"
  custom_response_headers = ["X-Colour: ${var.bucket}"]
}

resource "google_compute_url_map" "site" {
  name            = "site"
  default_service = google_compute_backend_bucket.site.id

  test {
    host    = "a.test"
    path    = "/a.txt"
    service = google_compute_backend_bucket.site.id
  }
}

resource "google_compute_target_http_proxy" "site" {
  name    = "site"
  url_map = google_compute_url_map.site.id
}

resource "google_compute_global_forwarding_rule" "site" {
  name                  = "site"
  load_balancing_scheme = "EXTERNAL_MANAGED"
  ip_address            = "127.0.0.1"
  port_range            = "8080"
  target                = google_compute_target_http_proxy.site.id
}
