export function downloadFile(url: string, fileName: string) {
  Object.assign(document.createElement("a"), { href: url, download: fileName }).click();
}
