import java.net.InetAddress;
import java.security.cert.Certificate;
import java.security.cert.X509Certificate;
import java.util.concurrent.FutureTask;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLServerSocket;
import javax.net.ssl.SSLSocket;

/** Both ends of a mutual TLS handshake on loopback, with the stores that the javax.net.ssl properties name. */
public class Handshake {
  public static void main(String[] arguments) throws Exception {
    SSLContext context = SSLContext.getDefault();
    InetAddress loopback = InetAddress.getLoopbackAddress();
    var listener = (SSLServerSocket) context.getServerSocketFactory().createServerSocket(0, 1, loopback);
    listener.setNeedClientAuth(true);

    var server = new FutureTask<>(() -> peerOf((SSLSocket) listener.accept()));
    Thread thread = new Thread(server);
    thread.setDaemon(true);
    thread.start();

    var client = (SSLSocket) context.getSocketFactory().createSocket(loopback, listener.getLocalPort());
    System.out.println("server:" + peerOf(client));
    System.out.println("client:" + server.get());
  }

  static String peerOf(SSLSocket socket) throws Exception {
    socket.setSoTimeout(60_000);
    socket.startHandshake();
    var subjects = new StringBuilder();
    for (Certificate certificate : socket.getSession().getPeerCertificates()) {
      subjects.append(" ").append(((X509Certificate) certificate).getSubjectX500Principal().getName());
    }
    return subjects.toString();
  }
}
