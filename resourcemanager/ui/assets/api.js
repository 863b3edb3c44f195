// The session's key stays in this origin's storage, which no application's page shares.
const key = location.hash.match(/^#key=(\w+)$/)?.[1];
if (key) {
  localStorage.sessionKey = key;
  history.replaceState(null, "", "#/");
}

export async function request(path, options = {}) {
  const answer = await fetch(path, { ...options, headers: { Authorization: `Bearer ${localStorage.sessionKey}` } }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("This resource manager does not answer, so the page is out of date. Wait for it, or run \"bobbin ui\" for a link to another.");
  });
  if (answer.status === 401) throw new Error('You are not signed in. Run "bobbin ui", and open the link that it prints.');
  if (!answer.ok) throw new Error((await answer.json()).RemoteException.message);
  return answer;
}

export const call = (path, options) => request(`/ws/v1/cluster${path}`, options);
export const get = async (path) => (await call(path)).json();
export const put = (path, body) => call(path, { method: "PUT", body: JSON.stringify(body) });
