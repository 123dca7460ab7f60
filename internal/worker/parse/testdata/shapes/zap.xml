<?xml version="1.0"?>
<OWASPZAPReport version="2.16.1"><site name="https://pages.example.com"><alerts><alertitem><pluginid>6</pluginid><name>Names climb out</name>
<desc>&lt;p&gt;&lt;code&gt;open_page&lt;/code&gt; trusts the name.&lt;/p&gt;</desc>
<instances><instance><uri>https://pages.example.com/page</uri><method>GET</method><param>n</param><attack>../x</attack></instance></instances>
</alertitem></alerts></site></OWASPZAPReport>
