import jakarta.servlet.http.HttpServlet;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.apache.catalina.startup.Tomcat;

/** Tomcat on the port that it prints. Each request allocates 20 MB, and keeps a little of it. */
public class Billing extends HttpServlet {
    static final Object[] kept = new Object[300_000];
    static volatile Object sink;

    @Override
    protected void doGet(HttpServletRequest request, HttpServletResponse response)
            throws IOException {
        for (int i = 0; i < 20_000; i++)
            sink = new byte[1000];
        kept[(int) (System.nanoTime() % kept.length)] = new long[8];
        response.getWriter().write("ok");
    }

    public static void main(String[] arguments) throws Exception {
        Tomcat tomcat = new Tomcat();
        for (int i = 0; i < kept.length; i++)
            kept[i] = new long[8];
        tomcat.setPort(0);
        tomcat.getConnector().setProperty("address", "127.0.0.1");
        var context = tomcat.addContext("", null);
        Tomcat.addServlet(context, "billing", new Billing());
        context.addServletMappingDecoded("/", "billing");
        tomcat.start();
        System.out.println(tomcat.getConnector().getLocalPort());
        tomcat.getServer().await();
    }
}
