// The sign-in of a shared app. Gradio's own page says nothing of an empty name.

import { PRIMARY } from "../common/controls.js";
import { el, fill } from "../common/dom.js";
import { followSystemTheme } from "../common/theme.js";
import { fetchSignInState } from "./sign_in_state.js";

const BAD_REQUEST = 400;
const NO_ANSWER = "The app does not answer. Try again in a moment.";

/** Returns why the app does not know a sign-in with the right password, or nothing if it does. */
async function checkSignIn() {
  const state = await fetchSignInState();
  if (state?.isSignedIn) {
    return "";
  }
  const gradioReply = await fetch("config").catch(() => null);
  if (!state || !gradioReply) {
    return NO_ANSWER;
  }
  if (!gradioReply.ok) {
    return "Your browser did not keep the sign-in. Allow cookies for this page.";
  }
  return (
    "The app cannot tell your sign-in from other visitors', so it cannot let you in. " +
    "Its owner needs to install a version of Gradio that DFlash2 Lens supports."
  );
}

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
    return checkSignIn();
  }
  if (response?.status === BAD_REQUEST) {
    return "That is not the password.";
  }
  return NO_ANSWER;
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
