// The sign-in of a shared app. Gradio's own page says nothing of an empty name.

import { PRIMARY } from "../common/controls.js";
import { el, fill } from "../common/dom.js";
import { followSystemTheme } from "../common/theme.js";

const BAD_REQUEST = 400;

/**
 * Tries to sign in, and returns what is wrong, or nothing if it worked.
 * @param {string} username
 * @param {string} password
 */
async function signIn(username, password) {
  if (!username.trim()) {
    return "Type a name. Any name will do.";
  }
  if (!password) {
    return "Type the password that you were given.";
  }
  const body = new URLSearchParams({ username, password });
  const response = await fetch("login", { method: "POST", body }).catch(() => null);
  if (response?.ok) {
    return "";
  }
  if (response?.status === BAD_REQUEST) {
    return "That is not the password.";
  }
  return "The app does not answer. Try again in a moment.";
}

/**
 * Builds the page.
 * @param {HTMLElement} parent
 */
export function start(parent) {
  followSystemTheme();
  const name = el("input", { type: "text", id: "name", autocomplete: "nickname", maxlength: 40 });
  const password = el("input", {
    type: "password",
    id: "password",
    autocomplete: "current-password",
  });
  const problemLine = el("p", { role: "alert" });

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const problem = await signIn(name.value, password.value);
    if (!problem) {
      location.reload();
      return;
    }
    fill(problemLine, problem);
    const faultyField = name.value.trim() ? password : name;
    faultyField.focus();
  }

  const form = el(
    "form",
    { class: "lens-card lens-sign-in", onsubmit },
    el("h1", {}, "DFlash2 Lens"),
    el("label", { for: "name" }, "Your name"),
    name,
    el("label", { for: "password" }, "Password"),
    password,
    problemLine,
    el("button", { class: PRIMARY }, "Sign in"),
  );
  parent.className = "lens lens-app";
  parent.append(form);
  name.focus();
}
