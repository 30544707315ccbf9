import { h } from "../lib/dom.js";
import { capitalized } from "../lib/format.js";
import { field, form, input, submitButton } from "../parts/forms.js";
import { notice } from "../parts/layout.js";
import { brand } from "../parts/shell.js";

/**
 * @param {string} refusal why the last try failed
 * @param {(token: string, lasting: boolean) => Promise<void>} tryToken
 */
export function signIn(refusal, tryToken) {
  return h("main.sign-in", { key: "sign-in" }, brand(), h("div.card", null,
    form((values) => tryToken(values.text("token"), values.text("lasting") !== ""),
      h("h1", null, "Sign in"),
      refusal && notice("bad", capitalized(refusal)),
      field("Token", input("token", { type: "password", required: true, autocomplete: "current-password", pattern: ".*\\S.*" })),
      h("label.check", null, input("lasting", { type: "checkbox" }), "Stay signed in on this browser"),
      submitButton("Sign in"))),
    h("p.muted", null, "The first token is in ", h("code", null, "admin.token"), ", in the server's data directory. Make others with ",
      h("code", null, "turnout token create"), "."));
}
