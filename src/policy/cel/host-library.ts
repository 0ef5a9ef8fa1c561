import type { HostCapability } from '../../api/admission/keys.ts';
import { parseJson, stringifyJson, valueAt } from '../../kube/json.ts';
import type { Host } from '../guest.ts';
import type { Library } from './library.ts';
import { fromJson } from './values.ts';

/** A host call that is being put together, or its answer. Each step gives a new one. */
class Builder {
  readonly fields: Record<string, unknown>;

  constructor(fields: Record<string, unknown>) {
    this.fields = fields;
  }

  with(fields: Record<string, unknown>): this {
    return new (this.constructor as typeof Builder)({ ...this.fields, ...fields }) as this;
  }

  adding(list: string, item: unknown): this {
    return this.with({ [list]: [...((this.fields[list] ?? []) as unknown[]), item] });
  }

  toString(): string {
    return stringifyJson(this.fields);
  }
}

class Resources extends Builder {}
class Image extends Builder {}
class SignatureCheck extends Builder {}
class CertificateCheck extends Builder {}
class Trust extends Builder {}

const setting =
  (field: string) =>
  (builder: Builder, value: string): Builder =>
    builder.with({ [field]: value });
const pem = (text: string): object => ({ encoding: 'Pem', data: [...Buffer.from(text)] });

/** `kw.k8s`, `kw.oci`, `kw.sigstore`, `kw.crypto` and `kw.net`, as Kubewarden's CEL policy has them. */
export function hostLibrary(host: Host): Library {
  const ask = (capability: HostCapability, payload: unknown): Record<string, unknown> =>
    parseJson(host.call(capability, stringifyJson(payload))) as Record<string, unknown>;

  return {
    types: { Resources, Image, SignatureCheck, CertificateCheck, Trust },
    functions: {
      'kw_k8s_apiVersion(string): Resources': (version: string) => new Resources({ api_version: version }),
      'Resources.kind(string): Resources': setting('kind'),
      'Resources.namespace(string): Resources': setting('namespace'),
      'Resources.labelSelector(string): Resources': setting('label_selector'),
      'Resources.fieldSelector(string): Resources': setting('field_selector'),
      'Resources.fieldMask(string): Resources': (resources: Resources, path: string) =>
        resources.adding('field_masks', path),
      'Resources.get(string): dyn': ({ fields }: Resources, name: string) =>
        fromJson(ask('kubernetes/get_resource', { ...fields, name })),
      'Resources.list(): dyn': ({ fields }: Resources) =>
        fromJson(ask(`kubernetes/list_resources_${fields.namespace ? 'by_namespace' : 'all'}`, fields)),

      'kw_oci_image(string): Image': (image: string) => new Image({ image }),
      'Image.manifestDigest(): string': ({ fields }: Image) =>
        ask('oci/v1/manifest_digest', fields.image).digest,
      'Image.manifestConfig(): dyn': ({ fields }: Image) =>
        fromJson(ask('oci/v1/oci_manifest_config', fields.image)),
      'Image.manifest(): dyn'({ fields }: Image) {
        const manifest = ask('oci/v1/oci_manifest', fields.image);
        return fromJson(
          manifest.manifests ? { index: manifest, image: null } : { index: null, image: manifest },
        );
      },

      'kw_sigstore_image(string): SignatureCheck': (image: string) =>
        new SignatureCheck({ type: 'SigstorePubKeyVerify', image }),
      'SignatureCheck.pubKey(string): SignatureCheck': (check: SignatureCheck, key: string) =>
        check.adding('pub_keys', key),
      'SignatureCheck.annotation(string, string): SignatureCheck': (
        check: SignatureCheck,
        key: string,
        value: string,
      ) => check.with({ annotations: { ...(check.fields.annotations as object), [key]: value } }),
      'SignatureCheck.verify(): Trust': ({ fields }: SignatureCheck) =>
        new Trust(ask('oci/v2/verify', fields)),

      'kw_crypto_certificate(string): CertificateCheck': (text: string) =>
        new CertificateCheck({ cert: pem(text) }),
      'CertificateCheck.certificateChain(string): CertificateCheck': (
        check: CertificateCheck,
        text: string,
      ) => check.adding('cert_chain', pem(text)),
      'CertificateCheck.notAfter(google.protobuf.Timestamp): CertificateCheck': (
        check: CertificateCheck,
        time: Date,
      ) => check.with({ not_after: time.toISOString() }),
      'CertificateCheck.verify(): Trust': ({ fields }: CertificateCheck) =>
        new Trust(ask('crypto/v1/is_certificate_trusted', fields)),

      'Trust.isTrusted(): bool': ({ fields }: Trust) => (fields.trusted ?? fields.is_trusted) === true,
      'Trust.reason(): string': ({ fields }: Trust) => fields.reason ?? '',
      'Trust.digest(): string': ({ fields }: Trust) => fields.digest ?? '',

      'kw_net_lookupHost(string): list<string>': (name: string) =>
        valueAt(ask('net/v1/dns_lookup_host', name), 'ips'),
    },
  };
}
