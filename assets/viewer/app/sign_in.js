// The sign-in of a shared app. Gradio's own page says nothing of an empty name.

import { el, fill } from "../common/dom.js";
import { followSystemTheme } from "../common/theme.js";

/** @param {string} username @param {string} password @returns {Promise<string>} What is wrong, if anything. */
async function signIn(username, password) {
  if (!username.trim()) return "Type a name. Any name will do.";
  if (!password) return "Type the password that you were given.";
  const answer = await fetch("login", {
    method: "POST",
    body: new URLSearchParams({ username, password }),
  }).catch(() => null);
  return answer?.ok
    ? ""
    : answer?.status === 400
      ? "That is not the password."
      : "The app does not answer. Try again in a moment.";
}

/** @param {HTMLElement} parent */
export function start(parent) {
  followSystemTheme();
  const name = el("input", { type: "text", id: "name", autocomplete: "nickname", maxlength: 40 });
  const password = el("input", {
    type: "password",
    id: "password",
    autocomplete: "current-password",
  });
  const problem = el("p", { role: "alert" });
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    const wrong = await signIn(name.value, password.value);
    if (!wrong) return location.reload();
    fill(problem, wrong);
    (name.value.trim() ? password : name).focus();
  };
  parent.className = "lens lens-app";
  parent.append(
    el(
      "form",
      { class: "lens-card lens-sign-in", onsubmit },
      el("h1", {}, "DFlash2 Lens"),
      el("label", { for: "name" }, "Your name"),
      name,
      el("label", { for: "password" }, "Password"),
      password,
      problem,
      el("button", { class: "lens-button lens-primary" }, "Sign in"),
    ),
  );
  name.focus();
}
