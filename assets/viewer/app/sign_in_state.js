// What a shared app says of this browser's sign-in.

/**
 * Asks whether the app knows the sign-in, and for the id that it got when it was started. Returns
 * null if no shared app answers.
 * @returns {Promise<{ isSignedIn: boolean, startId: string } | null>}
 */
export async function fetchSignInState() {
  try {
    const response = await fetch("sign-in-state");
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}
