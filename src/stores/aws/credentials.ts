const WEB_IDENTITY_REFUSED = /^(InvalidIdentityToken|IDPRejectedClaim|IDPCommunicationError)/;

/**
 * Words a failure to get credentials. The SDK throws it from the call that needed them, where it looks like a fault of
 * that call, and the fix depends on which of the default chain's sources is set up.
 */
export function explainCredentials(error: { name: string; message: string; path?: string }, action: string) {
  const { name, message = "", path } = error;
  const { env } = process;
  if (message.includes("AssumeRoleWithWebIdentity")) {
    const fix =
      "let the trust policy of AWS_ROLE_ARN allow sts:AssumeRoleWithWebIdentity for this namespace and service account";
    return `AWS refused the service account's token; ${fix}`;
  }
  if (WEB_IDENTITY_REFUSED.test(name)) {
    const fix = "check the cluster's IAM OIDC provider, and that the token's audience is sts.amazonaws.com";
    return `AWS could not verify the service account's token; ${fix}`;
  }
  if (path && path === env.AWS_WEB_IDENTITY_TOKEN_FILE) {
    return "the file in AWS_WEB_IDENTITY_TOKEN_FILE cannot be read; check its mount and its mode";
  }
  if (action !== "AssumeRole" && message.includes("sts:AssumeRole")) {
    return "the role of the AWS profile cannot be assumed; grant sts:AssumeRole, and check the role's trust policy";
  }
  if (name !== "CredentialsProviderError") return undefined;
  if (/\bSSO\b|UnauthorizedException/i.test(message)) {
    return "the AWS SSO login has expired or is missing; run `aws sso login` for this profile";
  }
  if (env.AWS_CONTAINER_CREDENTIALS_RELATIVE_URI) {
    return "the container's credential endpoint gave no AWS credentials; check the ECS task role and its trust policy";
  }
  if (env.AWS_CONTAINER_CREDENTIALS_FULL_URI) {
    const fix =
      "check that the EKS Pod Identity agent runs on this node, the association, and that the role trusts pods.eks.amazonaws.com";
    return `the container's credential endpoint gave no AWS credentials; ${fix}`;
  }
  return "no AWS credentials were found; give the pod or host an IAM role, or set AWS_PROFILE or AWS_ACCESS_KEY_ID";
}
