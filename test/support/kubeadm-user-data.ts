import { parse, parseAllDocuments } from 'yaml';

/** The files in cloud-init data by path, and kubeadm's configurations by kind. */
export function readUserData(text) {
  const files = Object.fromEntries(parse(text).write_files.map(({ path, content }) => [path, content]));
  const kubeadm = files['/run/kubeadm/kubeadm.yaml'] ?? files['/run/kubeadm/kubeadm-join-config.yaml'];
  const documents = parseAllDocuments(kubeadm).map((document) => document.toJS());
  return { files, ...Object.fromEntries(documents.map((document) => [document.kind, document])) };
}
