// Package iap tests the Identity-Aware Proxy with the built binary, a real provider and a real browser.
package iap
