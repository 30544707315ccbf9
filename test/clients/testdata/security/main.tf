# Security policies with their rules inside and apart, on a global balancer.

variable "updated" {
  description = "Enforces the rule that was in preview, and takes the edge policy away."
  type        = bool
  default     = false
}

resource "google_compute_security_policy" "web" {
  name = "web"
  advanced_options_config {
    json_parsing            = "STANDARD"
    log_level               = "VERBOSE"
    user_ip_request_headers = ["True-Client-IP"]
    json_custom_config {
      content_types = ["application/vnd.api+json"]
    }
  }
  rule {
    priority = 100
    action   = "deny(403)"
    preview  = !var.updated
    match {
      expr {
        expression = "evaluatePreconfiguredWaf('sqli-v33-stable', {'sensitivity': 1})"
      }
    }
    preconfigured_waf_config {
      exclusion {
        target_rule_set = "sqli-v33-stable"
        request_query_param {
          operator = "EQUALS"
          value    = "sql"
        }
      }
    }
  }
  rule {
    priority = 200
    action   = "rate_based_ban"
    match {
      expr {
        expression = "request.path == '/login'"
      }
    }
    rate_limit_options {
      conform_action   = "allow"
      exceed_action    = "deny(429)"
      ban_duration_sec = 600
      enforce_on_key   = ""
      enforce_on_key_configs {
        enforce_on_key_type = "USER_IP"
      }
      enforce_on_key_configs {
        enforce_on_key_type = "HTTP_COOKIE"
        enforce_on_key_name = "session"
      }
      rate_limit_threshold {
        count        = 1
        interval_sec = 3600
      }
    }
  }
  rule {
    priority = 2147483647
    action   = "allow"
    match {
      versioned_expr = "SRC_IPS_V1"
      config {
        src_ip_ranges = ["*"]
      }
    }
    header_action {
      request_headers_to_adds {
        header_name  = "Checked"
        header_value = "yes"
      }
    }
  }
}

resource "google_compute_security_policy" "edge" {
  name = "edge"
  type = "CLOUD_ARMOR_EDGE"
}

resource "google_compute_security_policy_rule" "edge" {
  security_policy = google_compute_security_policy.edge.name
  priority        = 100
  action          = "deny(404)"
  match {
    expr {
      expression = "request.path == '/hidden'"
    }
  }
}

resource "google_compute_region_security_policy" "near" {
  name   = "near"
  region = "local"
  type   = "CLOUD_ARMOR"
}

resource "google_compute_region_security_policy_rule" "near" {
  security_policy = google_compute_region_security_policy.near.name
  region          = "local"
  priority        = 100
  action          = "throttle"
  match {
    versioned_expr = "SRC_IPS_V1"
    config {
      src_ip_ranges = ["192.0.2.0/24"]
    }
  }
  rate_limit_options {
    conform_action = "allow"
    exceed_action  = "deny(429)"
    enforce_on_key = "XFF_IP"
    rate_limit_threshold {
      count        = var.updated ? 20 : 10
      interval_sec = 60
    }
  }
}

# It has no backends, so a request that the policies let through gets 503.
resource "google_compute_backend_service" "web" {
  name                  = "web"
  load_balancing_scheme = "EXTERNAL_MANAGED"
  security_policy       = google_compute_security_policy.web.id
  edge_security_policy  = var.updated ? null : google_compute_security_policy.edge.id
}

resource "google_compute_url_map" "web" {
  name            = "web"
  default_service = google_compute_backend_service.web.id
}

resource "google_compute_target_http_proxy" "web" {
  name    = "web"
  url_map = google_compute_url_map.web.id
}

resource "google_compute_global_forwarding_rule" "web" {
  name                  = "web"
  load_balancing_scheme = "EXTERNAL_MANAGED"
  ip_address            = "127.0.0.1"
  port_range            = "8080"
  target                = google_compute_target_http_proxy.web.id
}
